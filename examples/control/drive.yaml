# A position loop, closed over POWERLINK. It needs no root and no hardware:
#   tactum run drive.yaml --http 8080
#   tactum loop set target.value=-2
# For a real drive, name its interface under `bus`, and remove what is marked as the plant.
cycle: 2ms
paced_by: bus
wait: sleep
blocks:
  target: { type: constant, value: 3, unit: turns }
  turns:  { type: gain, input: bus.drive.position, gain: 0.0001, unit: turns }
  speed:  { type: pid, setpoint: target, measured: turns, kp: 8, limits: [-5, 5], unit: turns/s }
  axis:
    type: cia402
    mode: velocity
    target: speed
    scale: 10000
    status: bus.drive.status
    position: bus.drive.position
    mode_display: bus.drive.mode_display
devices:
  bus:
    type: powerlink-mn
    network: ../powerlink/servo.yaml
    interface: virtual
    outputs:
      drive.control: axis.control
      drive.mode: axis.mode
      drive.target_position: axis.target_position
      drive.target_velocity: axis.target_velocity

  # The plant: a controlled node at the other end of the wire, and a drive behind it.
  node:
    type: powerlink-cn
    thread: plant
    network: ../powerlink/servo.yaml
    interface: virtual
    node: 1
    inputs: { status: servo.status, position: servo.position, mode_display: servo.mode_display }
  servo:
    type: simulated-drive
    thread: plant
    initial: 5000
    control: node.control
    mode: node.mode
    target_position: node.target_position
    target_velocity: node.target_velocity
threads:
  plant: { cycle: 2ms, paced_by: node, wait: sleep }
