# Half of each cycle is for the real-time classes, one after the other.
# For the profinet-tsn and ptm scenarios. Frames that are sent at 800 µs wait for the next cycle.
gates:
  - { open: TsnHigh, for: 125us }
  - { open: TsnLow, for: 125us }
  - { open: Rtc, for: 250us }
  - { open: rest }
