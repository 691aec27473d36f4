# A flood of other traffic must not starve the host: beyond the limit it is dropped on arrival.
gates:
  - { open: Rtc, for: 50% }
  - { open: rest }
limit:
  rate: 50 Mbit/s
  burst: 64KiB
