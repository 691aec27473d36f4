# One of four middlewares on one interface, each on its own queue, over AF_XDP. Run the four
# references in this folder together, and likewise the mirrors.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

GenericL2:
  GenericL2Enabled: true
  GenericL2Name: Avtp
  GenericL2EtherType: 0x22f0
  GenericL2NumFramesPerCycle: 32
  GenericL2FrameLength: 128
  GenericL2Vid: 400
  GenericL2Pcp: 3
  GenericL2RxQueue: 3
  GenericL2TxQueue: 3
  GenericL2SocketPriority: 4
  GenericL2XdpEnabled: true
  GenericL2XdpZcMode: true
  GenericL2Interface: enp3s0
  GenericL2Destination: 02:00:00:00:00:02

Log:
  LogFile: avtp-reference.log
