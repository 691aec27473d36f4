# The smallest useful test: one PROFINET frame in each cycle, over AF_PACKET. The mirror picks it
# up at 300 us into the next cycle and returns it at 800 us, so the round trip is 1500 us. Try it
# without hardware: tactum tsn pair starter-reference.yaml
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
  RtcDestination: 02:00:00:00:00:02

Log:
  LogFile: starter-reference.log
