# The scenario's own thread fetches the frames, so interrupts are held back.
gates:
  - { open: TsnHigh, for: 50% }
  - { open: rest }
napi: deferred
