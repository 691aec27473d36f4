"""Prints, as JSON, an input and what SciPy makes of it, by the keys of the block that should agree."""

import json

import numpy as np
from scipy import interpolate, signal

RATE = 1000
t = np.arange(400) / RATE
x = np.random.default_rng(1).normal(size=t.size) + 2
cases = []


def case(keys, values, output="b"):
    cases.append([keys, output, np.asarray(values, dtype=float).ravel().tolist()])


def filtered(keys, values, output="b"):
    case("input: x, " + keys, values, output)


for kind in "low", "high":
    for order in 1, 2, 5, 16:
        sos = signal.butter(order, 40, kind, fs=RATE, output="sos")
        keys = f"type: {kind}-pass, cutoff: 40Hz, order: {order}"
        filtered(keys + ", start: zero", signal.sosfilt(sos, x))
        filtered(keys, signal.sosfilt(sos, x, zi=signal.sosfilt_zi(sos) * x[0])[0])
for kind, design in ("notch", signal.iirnotch), ("band-pass", signal.iirpeak):
    b, a = design(300, 300 / 25, fs=RATE)
    filtered(f"type: {kind}, frequency: 300, width: 25, start: zero", signal.lfilter(b, a, x))

b, a = signal.cheby1(4, 1, 100, fs=RATE)
keys = f"type: iir, b: {(3 * b).tolist()}, a: {(3 * a).tolist()}"
filtered(keys, signal.lfilter(b, a, x))
filtered(keys + ", start: settled", signal.lfilter(b, a, x, zi=signal.lfilter_zi(b, a) * x[0])[0])
sos = signal.ellip(7, 1, 60, 30, fs=RATE, output="sos")
filtered(f"type: iir, sections: {sos.tolist()}", signal.sosfilt(sos, x))
filtered("type: fir, taps: [1, -2, 0.5]", signal.lfilter([1, -2, 0.5], 1, x))
for length in 31, 32:
    taps = signal.firwin(length, 50, fs=RATE)
    filtered(f"type: fir, length: {length}, cutoff: 50", signal.lfilter(taps, 1, x))


def held(system):
    return signal.lsim(system, x, t, interp=False)[1]


filtered("type: first-order, time_constant: 20ms, gain: 3", held(([3], [0.02, 1])))
filtered("type: integrator, gain: 3", held(([3], [1, 0])))
w = 2 * np.pi * 30
for damping in 0, 0.3, 1, 40:
    keys = f"type: second-order, frequency: 30, damping: {damping}, gain: 2"
    filtered(keys, held(([2 * w * w], [1, 2 * damping * w, w * w])))
for above, below in ([0.1, 1], [0.01, 1]), ([5, 900], [1, 60, 900, 0]), ([7], [1, 0, 0]):
    keys = f"type: transfer-function, numerator: {above}, denominator: {below}"
    filtered(keys, held((above, below)))
filtered("type: transfer-function, numerator: 3, denominator: 2", 1.5 * x)
A, B, C = [[0.0, 1], [-400, -9000]], [[0], [5000]], [[1, 0.5]]
keys = f"type: state-space, domain: continuous, a: {A}, b: [0, 5000], c: {C}"
filtered(keys, held((A, B, C, [[0]])))
A, B, C, D = [[0.9, 0.1], [-0.2, 0.7]], [[1, 0], [2, 1]], [[1, 0], [3, 4]], [[0, 0], [1, 2]]
y = signal.dlsim((A, B, C, D, 1), np.c_[x, np.full(t.size, 5)], x0=[1, -1])[1]
keys = f"type: state-space, domain: discrete, a: {A}, b: {B}, c: {C}, d: {D}, initial: [1, -1]"
case(keys + ", input: [x, 5]", y[:, 1], "b.1")

# kp + ki/s + kd·s/(0.01·s + 1), over one denominator.
controller = np.polyadd(np.polymul([2, 40], [0.01, 1]), [0.05, 0, 0]), [0.01, 1, 0]
b, a, _ = signal.cont2discrete(controller, 1 / RATE, "backward_diff")
keys = "type: pid, kp: 2, ki: 40, kd: 0.05, derivative_filter: 10ms, start: zero"
case(keys + ", setpoint: 0, measured: x", signal.lfilter(b[0], a, -x))
case(keys + ", setpoint: x, derivative_weight: 1", signal.lfilter(b[0], a, x))

for sweep in "linear", "logarithmic":
    keys = f"type: chirp, from: 5, to: 200, duration: 0.4, sweep: {sweep}, phase: 90"
    case(keys, signal.chirp(t, 5, 0.4, 200, sweep))
case("type: sine, frequency: 7.3, amplitude: 2, offset: 1", 1 + 2 * np.sin(2 * np.pi * 7.3 * t))
case("type: square, frequency: 7.3, duty: 0.2", signal.square(2 * np.pi * 7.3 * t, 0.2))
case("type: triangle, frequency: 7.3", signal.sawtooth(2 * np.pi * (7.3 * t + 0.25), 0.5))
keys = "type: points, times: [50ms, 0.1, 0.3], values: [1, 5, -2]"
case(keys, np.interp(t, [0.05, 0.1, 0.3], [1, 5, -2]))
for kind in "linear", "nearest":
    table = interpolate.interp1d([0, 1.5, 3], [4, -1, 2], kind, fill_value="extrapolate")
    keys = f"type: lookup, x: [0, 1.5, 3], y: [4, -1, 2], interpolation: {kind}"
    filtered(keys + ", outside: extrapolate", table(x))

summaries = {"mean": np.mean, "deviation": np.std, "min": np.min, "max": np.max}
summaries["rms"] = lambda values: np.sqrt(np.mean(values**2))
for name, summary in summaries.items():
    for keys, window in ("type: statistics, window: 37ms", 37), ("type: statistics", t.size):
        values = [summary(x[max(0, end - window) : end]) for end in range(1, t.size + 1)]
        filtered(keys, values, "b." + name)
values = [np.histogram(x[:end], 8, (0, 4))[0][3] for end in range(1, t.size + 1)]
filtered("type: histogram, range: [0, 4], bins: 8", values, "b.3")

print(json.dumps([x.tolist(), cases]))
