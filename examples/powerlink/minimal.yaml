# Three plain I/O nodes (CiA 401), with a byte each way: cn1.in1, cn1.out1 and so on.
cycle: 1ms
nodes:
  1-3: { input_bytes: 1, output_bytes: 1 }
