# PROFINET TSN: 256 real-time frames in each cycle and all other classes beside them,
# authenticated. This measures what the cipher costs. Nonces repeat, so it protects nothing.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

TsnHigh:
  TsnHighEnabled: true
  TsnHighNumFramesPerCycle: 64
  TsnHighFrameLength: 128
  TsnHighVid: 100
  TsnHighRxQueue: 0
  TsnHighXdpZcMode: true
  TsnHighSecurityMode: AO
  TsnHighSecurityAlgorithm: AES256-GCM
  TsnHighSecurityKey: example-key-0-protects-nothing!!
  TsnHighSecurityIvPrefix: nonce0
  TsnHighInterface: enp3s0
  TsnHighDestination: 02:00:00:00:00:02

TsnLow:
  TsnLowEnabled: true
  TsnLowNumFramesPerCycle: 64
  TsnLowFrameLength: 128
  TsnLowVid: 100
  TsnLowRxQueue: 1
  TsnLowXdpZcMode: true
  TsnLowSecurityMode: AO
  TsnLowSecurityAlgorithm: AES256-GCM
  TsnLowSecurityKey: example-key-1-protects-nothing!!
  TsnLowSecurityIvPrefix: nonce1
  TsnLowInterface: enp3s0
  TsnLowDestination: 02:00:00:00:00:02

Rtc:
  RtcEnabled: true
  RtcNumFramesPerCycle: 128
  RtcFrameLength: 128
  RtcVid: 100
  RtcRxQueue: 2
  RtcXdpZcMode: true
  RtcSecurityMode: AO
  RtcSecurityAlgorithm: AES256-GCM
  RtcSecurityKey: example-key-2-protects-nothing!!
  RtcSecurityIvPrefix: nonce2
  RtcInterface: enp3s0
  RtcDestination: 02:00:00:00:00:02

Rta:  # alarms
  RtaEnabled: true
  RtaVid: 100
  RtaFrameLength: 1518
  RtaXdpZcMode: false
  RtaSecurityMode: AO
  RtaSecurityAlgorithm: AES256-GCM
  RtaSecurityKey: example-key-3-protects-nothing!!
  RtaSecurityIvPrefix: nonce3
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
  LogFile: profinet-tsn-authenticated-reference.log
