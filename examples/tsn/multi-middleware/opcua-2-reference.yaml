# One of four middlewares on one interface, each on its own queue, over AF_XDP. Run the four
# references in this folder together, and likewise the mirrors.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

GenericL2:
  GenericL2Enabled: true
  GenericL2Name: OpcUa2
  GenericL2EtherType: 0xb62c
  GenericL2NumFramesPerCycle: 32
  GenericL2FrameLength: 128
  GenericL2Vid: 300
  GenericL2Pcp: 4
  GenericL2RxQueue: 2
  GenericL2TxQueue: 2
  GenericL2SocketPriority: 5
  GenericL2XdpEnabled: true
  GenericL2XdpZcMode: true
  GenericL2Interface: enp3s0
  GenericL2Destination: 02:00:00:00:00:02

Log:
  LogFile: opcua-2-reference.log
