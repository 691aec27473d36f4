# The loop behind motor.db. Its block `db` gives the records their signals.
#   tactum ioc --loop examples/epics/motor.yaml -m P=demo: -d examples/epics/motor.db
cycle: 1ms
blocks:
  db: { type: records, late_inputs: { speed: motor }, outputs: [target] }
  drive: { type: pid, setpoint: db.target, measured: motor, kp: 2, ki: 40, limits: [-10, 10] }
  motor: { type: first-order, input: drive, time_constant: 50ms }
