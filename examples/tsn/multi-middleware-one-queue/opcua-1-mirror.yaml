# The mirror for opcua-1-reference.yaml.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

GenericL2:
  GenericL2Enabled: true
  GenericL2Name: OpcUa1
  GenericL2EtherType: 0xb62c
  GenericL2NumFramesPerCycle: 8
  GenericL2FrameLength: 128
  GenericL2Vid: 200
  GenericL2Pcp: 5
  GenericL2RxQueue: 0
  GenericL2TxQueue: 0
  GenericL2SocketPriority: 7
  GenericL2XdpEnabled: false
  GenericL2TxTimeEnabled: true
  GenericL2TxTimeOffsetNS: 50us
  GenericL2Interface: enp3s0
  GenericL2Destination: 02:00:00:00:00:01

Log:
  LogFile: opcua-1-mirror.log
