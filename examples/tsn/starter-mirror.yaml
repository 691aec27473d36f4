# The mirror for starter-reference.yaml.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 300us
  ApplicationTxBaseOffsetNS: 800us

Rtc:
  RtcEnabled: true
  RtcNumFramesPerCycle: 1
  RtcFrameLength: 128
  RtcVid: 100
  RtcXdpEnabled: false
  RtcTxThreadCpu: 1
  RtcRxThreadCpu: 1
  RtcInterface: enp3s0
  RtcDestination: 02:00:00:00:00:01

Log:
  LogFile: starter-mirror.log
