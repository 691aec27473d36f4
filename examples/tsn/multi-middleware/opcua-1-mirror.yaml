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
  GenericL2NumFramesPerCycle: 32
  GenericL2FrameLength: 128
  GenericL2Vid: 200
  GenericL2Pcp: 5
  GenericL2RxQueue: 1
  GenericL2TxQueue: 1
  GenericL2SocketPriority: 6
  GenericL2XdpEnabled: true
  GenericL2XdpZcMode: true
  GenericL2Interface: enp3s0
  GenericL2Destination: 02:00:00:00:00:01

Log:
  LogFile: opcua-1-mirror.log
