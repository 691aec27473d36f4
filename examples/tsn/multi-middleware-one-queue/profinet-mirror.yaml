# The mirror for profinet-reference.yaml.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

TsnHigh:
  TsnHighEnabled: true
  TsnHighNumFramesPerCycle: 8
  TsnHighFrameLength: 128
  TsnHighVid: 100
  TsnHighPcp: 6
  TsnHighRxQueue: 0
  TsnHighTxQueue: 0
  TsnHighSocketPriority: 7
  TsnHighXdpEnabled: false
  TsnHighTxTimeEnabled: true
  TsnHighTxTimeOffsetNS: 0us
  TsnHighInterface: enp3s0
  TsnHighDestination: 02:00:00:00:00:01

Log:
  LogFile: profinet-mirror.log
