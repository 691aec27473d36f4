# A PID holds a simulated motor at 2.5. Try: tactum run motor.yaml
cycle: 1ms
blocks:
  target: { type: constant, value: 1.0 }
  scaled: { type: gain, input: target, gain: 2.5 }
  drive:  { type: pid, setpoint: scaled, measured: motor, kp: 2, ki: 40, limits: [-10, 10] }
  motor:  { type: first-order, input: drive, time_constant: 50ms }
serve:
  http: 127.0.0.1:8080
  epics: { prefix: "demo:" }
