# The mirror for netload-reference.yaml.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

Rtc:
  RtcEnabled: true
  RtcNumFramesPerCycle: 128
  RtcFrameLength: 128
  RtcVid: 100
  RtcRxQueue: 0
  RtcTxQueue: 0
  RtcSocketPriority: 7
  RtcIgnoreRxErrors: true
  RtcInterface: enp3s0
  RtcDestination: 02:00:00:00:00:01

Log:
  LogFile: netload-mirror.log
