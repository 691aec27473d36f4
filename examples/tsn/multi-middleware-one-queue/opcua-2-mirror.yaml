# The mirror for opcua-2-reference.yaml.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

GenericL2:
  GenericL2Enabled: true
  GenericL2Name: OpcUa2
  GenericL2EtherType: 0xb62c
  GenericL2NumFramesPerCycle: 8
  GenericL2FrameLength: 128
  GenericL2Vid: 300
  GenericL2Pcp: 4
  GenericL2RxQueue: 0
  GenericL2TxQueue: 0
  GenericL2SocketPriority: 7
  GenericL2XdpEnabled: false
  GenericL2TxTimeEnabled: true
  GenericL2TxTimeOffsetNS: 100us
  GenericL2Interface: enp3s0
  GenericL2Destination: 02:00:00:00:00:01

Log:
  LogFile: opcua-2-mirror.log
