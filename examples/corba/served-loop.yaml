# A loop that any ORB can read and tune, through the interface in loop.idl.
cycle: 1ms
blocks:
  target: { type: constant, value: 1.0 }
  drive:  { type: pid, setpoint: target, measured: motor, kp: 2, ki: 40, limits: [-10, 10] }
  motor:  { type: first-order, input: drive, time_constant: 50ms }
serve:
  corba: { listen: 2810, writable: [target.value, drive.k*] }
