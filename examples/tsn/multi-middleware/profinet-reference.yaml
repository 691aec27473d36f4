# One of four middlewares on one interface, each on its own queue, over AF_XDP. Run the four
# references in this folder together, and likewise the mirrors.
# Set Interface to this machine's NIC and Destination to the other end's address.

Application:
  ApplicationBaseCycleTimeNS: 1ms
  ApplicationRxBaseOffsetNS: 600us
  ApplicationTxBaseOffsetNS: 800us

TsnHigh:
  TsnHighEnabled: true
  TsnHighNumFramesPerCycle: 32
  TsnHighFrameLength: 128
  TsnHighVid: 100
  TsnHighPcp: 6
  TsnHighRxQueue: 0
  TsnHighTxQueue: 0
  TsnHighSocketPriority: 7
  TsnHighXdpEnabled: true
  TsnHighXdpZcMode: true
  TsnHighInterface: enp3s0
  TsnHighDestination: 02:00:00:00:00:02

Log:
  LogFile: profinet-reference.log
