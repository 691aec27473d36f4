# One gate for each middleware. On a card with four queues, AVTP shares its one with the rest.
gates:
  - { open: TsnHigh, for: 125us }
  - { open: OpcUa1, for: 125us }
  - { open: OpcUa2, for: 125us }
  - { open: [Avtp, rest] }
