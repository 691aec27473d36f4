# Read four ADC channels, and copy the first to a DAC. The ADC paces the loop.
cycle: 1ms
paced_by: adc
devices:
  adc: { type: sim-adc, channels: 4 }
  dac: { type: sim-dac, input: first, safe: 0 }
blocks:
  first: { type: copy, input: adc.0 }
