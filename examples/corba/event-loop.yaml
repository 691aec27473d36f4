# Takes a speed from events of type 20, and sends a torque as events of type 21.
#   tactum orb events --listen 127.0.0.1:2809 &
#   tactum run event-loop.yaml --arm
cycle: 1ms
devices:
  bus:
    type: corba-events
    channel: corbaloc::127.0.0.1:2809/Events
    take: { speed: 20 }
    send: { 21: { from: torque, safe: 0 } }
blocks:
  wanted: { type: selector, inputs: [bus.speed, 0] }
  torque: { type: gain, input: wanted, gain: 2 }
