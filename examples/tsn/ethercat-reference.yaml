# EtherCAT: one empty datagram in each cycle through a real segment on Interface. Its devices
# return the frame, so there is no mirror.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 300us
  ApplicationTxBaseOffsetNS: 800us

GenericL2:
  GenericL2Enabled: true
  GenericL2Name: EtherCAT
  GenericL2ProtocolType: EtherCAT
  GenericL2EtherType: 0x88a4
  GenericL2NumFramesPerCycle: 1
  GenericL2FrameLength: 128
  GenericL2Destination: ff:ff:ff:ff:ff:ff
  GenericL2Interface: enp3s0

Log:
  LogFile: ethercat-reference.log
