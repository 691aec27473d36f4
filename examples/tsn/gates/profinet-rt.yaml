# Cyclic data first, then alarms, then everything else.
gates:
  - { open: Rtc, for: 200us }
  - { open: Rta, for: 100us }
  - { open: rest }
