# A heater that is off, warms up on a ramp, and then holds its temperature under a PID.
# A slower thread keeps statistics. Try: tactum run states.yaml --simulate --record run.csv
cycle: 10ms
threads:
  slow: { cycle: 100ms }
devices:
  probe:  { type: sim-adc, input: oven, range: [0, 200], bits: 16, noise: 0.02, unit: °C }
  heater: { type: sim-dac, input: power, safe: 0, unit: "%" }
blocks:
  oven:   { type: first-order, input: heater, gain: 1.5, time_constant: 2s }
  ramp:   { type: expression, expression: "40 * loop.state_time" }
  hold:   { type: pid, setpoint: 60, measured: probe, kp: 3, ki: 4, limits: [0, 100] }
  power:  { type: by-state, inputs: { idle: 0, warming: ramp, holding: hold } }
  spread: { type: statistics, input: probe, window: 1s, thread: slow }
states:
  idle:    { when: { warming: loop.state_time >= 500ms }, commands: [warming] }
  warming: { blocks: [ramp], when: { holding: probe > 50 }, commands: [idle] }
  holding: { blocks: [hold], commands: [idle] }
faults:
  overheated: probe > 120
fault_state: idle
