# Clock accuracy under network and PCIe load: long frames fill half the link while the offset
# between NIC clock and system clock is watched. Run it with and without PCIe PTM, and compare the
# results.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

TsnHigh:
  TsnHighEnabled: true
  TsnHighNumFramesPerCycle: 32
  TsnHighFrameLength: 1024
  TsnHighVid: 100
  TsnHighInterface: enp3s0
  TsnHighDestination: 02:00:00:00:00:02

Rtc:
  RtcEnabled: true
  RtcNumFramesPerCycle: 32
  RtcFrameLength: 1024
  RtcVid: 100
  RtcInterface: enp3s0
  RtcDestination: 02:00:00:00:00:02

Log:
  LogFile: ptm-reference.log
