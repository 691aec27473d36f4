# Build the two libraries beside this file first: see docs/plugins.md.
cycle: 2ms
paced_by: io
plugins: [libbacklash.so, libcard.so]
devices:
  io: { type: card, options: level.bin, level: gear }
blocks:
  wave: { type: sine, frequency: 1Hz, offset: 5 }
  gear: { type: backlash, input: wave, width: 0.2 }
