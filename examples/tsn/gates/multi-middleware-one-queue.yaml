# All middlewares share one queue and one gate, and their launch times keep them apart.
gates:
  - { open: [TsnHigh, GenericL2], for: 50% }
  - { open: rest }
launch_lead: 500us
