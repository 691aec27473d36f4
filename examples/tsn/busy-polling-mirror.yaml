# The mirror for busy-polling-reference.yaml.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

TsnHigh:
  TsnHighEnabled: true
  TsnHighNumFramesPerCycle: 256
  TsnHighFrameLength: 128
  TsnHighVid: 100
  TsnHighXdpZcMode: true
  TsnHighXdpBusyPollMode: true
  TsnHighInterface: enp3s0
  TsnHighDestination: 02:00:00:00:00:01

Log:
  LogFile: busy-polling-mirror.log
