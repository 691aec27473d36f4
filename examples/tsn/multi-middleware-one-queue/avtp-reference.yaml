# One of four middlewares on one interface, all on one queue, over AF_PACKET and ordered by launch
# time. Run the four references in this folder together, and likewise the mirrors.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

GenericL2:
  GenericL2Enabled: true
  GenericL2Name: Avtp
  GenericL2EtherType: 0x22f0
  GenericL2NumFramesPerCycle: 8
  GenericL2FrameLength: 128
  GenericL2Vid: 400
  GenericL2Pcp: 3
  GenericL2RxQueue: 0
  GenericL2TxQueue: 0
  GenericL2SocketPriority: 7
  GenericL2XdpEnabled: false
  GenericL2TxTimeEnabled: true
  GenericL2TxTimeOffsetNS: 150us
  GenericL2Interface: enp3s0
  GenericL2Destination: 02:00:00:00:00:02

Log:
  LogFile: avtp-reference.log
