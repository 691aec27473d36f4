# PROFINET RT: cyclic data without the two TSN classes.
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
  RtcInterface: enp3s0
  RtcDestination: 02:00:00:00:00:02

Rta:  # alarms
  RtaEnabled: true
  RtaVid: 100
  RtaFrameLength: 1518
  RtaRxQueue: 1
  RtaTxQueue: 1
  RtaSocketPriority: 6
  RtaInterface: enp3s0
  RtaDestination: 02:00:00:00:00:02

Dcp:  # device discovery
  DcpEnabled: true
  DcpVid: 100
  DcpFrameLength: 1518
  DcpInterface: enp3s0

Lldp:  # disable this if a switch lies between the ends
  LldpEnabled: true
  LldpFrameLength: 1514
  LldpInterface: enp3s0

UdpHigh:
  UdpHighEnabled: true
  UdpHighFrameLength: 1472
  UdpHighPort: 6666
  UdpHighSource: 192.168.1.1
  UdpHighDestination: 192.168.1.2

UdpLow:
  UdpLowEnabled: true
  UdpLowFrameLength: 1472
  UdpLowPort: 6667
  UdpLowSource: 192.168.1.1
  UdpLowDestination: 192.168.1.2

Log:
  LogFile: profinet-rt-reference.log
