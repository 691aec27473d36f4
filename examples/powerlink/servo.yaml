# One servo drive with the CiA 402 profile, for examples/control/drive.yaml.
cycle: 2ms
nodes:
  1:
    name: drive
    inputs:
      status:       { object: 0x6041, type: u16 }
      position:     { object: 0x6064, type: i32 }
      mode_display: { object: 0x6061, type: i8 }
    outputs:
      control:         { object: 0x6040, type: u16 }
      target_position: { object: 0x607A, type: i32 }
      target_velocity: { object: 0x60FF, type: i32 }
      mode:            { object: 0x6060, type: i8 }
