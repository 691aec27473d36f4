# Holds a temperature that another IOC measures, through a heater that the same IOC drives.
#   tactum ioc -d heater.db     # stands in for that IOC
#   tactum run heater.yaml --arm
#   EPICS_CA_ADDR_LIST=127.0.0.1 caput heat:target:value 40
cycle: 10ms
on_invalid: safe
devices:
  oven:
    type: epics
    read: { temperature: "OVEN:TEMP" }
    write: { "OVEN:POWER": { from: control, safe: 0 } }
blocks:
  target:  { type: constant, value: 30, unit: degC }
  control: { type: pid, setpoint: target, measured: oven.temperature, kp: 8, ki: 4, limits: [0, 100], unit: "%" }
serve:
  epics:
    prefix: "heat:"
    writable: [target.value, control.*]
    deadband: { control: 0.1 }
    access: heater.acf
