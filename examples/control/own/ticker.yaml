# For crates/tactum/examples/control.rs, which adds the types `ticker` and `dead-band`.
cycle: 2ms
paced_by: ticks
devices:
  ticks: { type: ticker }
blocks:
  beyond: { type: dead-band, input: ticks, width: 20 }
