# Network load: more frames than an ingress rate limiter lets through. Drops are expected, so they
# are reported and do not fail the run.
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
  RtcDestination: 02:00:00:00:00:02

Log:
  LogFile: netload-reference.log
