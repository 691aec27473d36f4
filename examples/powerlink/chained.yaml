# Twenty chained nodes answer one after the other to a single frame. Node 21 is polled after them.
cycle: 500us
chained: true
nodes:
  1-20: { name: io, input_bytes: 6, output_bytes: 1 }
  21:
    name: encoder
    chained: false
    optional: true
    inputs:
      position: { object: 0x6004, type: u32 }
