# Two devices of one kind, whose signals are chosen by the names in their XDD.
cycle: 2ms
multiplex: 4
nodes:
  1:
    name: supply
    device: valve-island.xdd
    inputs:
      pressure: Pressure
      status: Status              # a structure: status.Ready, status.Fault, status.Temperature
    outputs:
      setpoint: PressureSetpoint
      vent: Valves/1
    safe: { vent: 0xFF }          # open: until it is armed, and without data
    parameters: { FilterTime: 25 }
  2:
    name: clamp
    device: valve-island.xdd
    multiplexed: true             # polled in every fourth cycle
    inputs: [Ready, 0x6401/2]
    outputs: [Valves]
    cross_traffic:                # straight from the wire, so it starts only when armed
      SupplyPressure: supply.pressure
