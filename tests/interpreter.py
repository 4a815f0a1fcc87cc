"""Random model text, and a plain NumPy interpreter of it that shares no code with distal."""

import numpy as np

NAMES = {
    name: getattr(np, name) for name in ("exp", "sin", "cos", "tanh", "abs", "sqrt", "log", "clip")
}
NAMES |= {"min": np.minimum, "max": np.maximum, "ms": 1.0}
FORMS = (
    "({0} + {1})",
    "({0} - {1})",
    "{0}*{1}",
    "-{0}",
    "{0}/(1.5 + {1}**2)",
    "tanh({0})**3",
    "exp(-abs({0}))",
    "exp(sin({0})/4)*exp(-sin({0})/2 + 0.5)",
    "sqrt(1 + {0}**2)",
    "log(2 + cos({0}))",
    "min({0}, {1})",
    "clip({0}, -0.5, 0.7)",
    "1.0*({0} > {1} + 0.0123)",
    "(1 + abs({0}))**0.3",
)


def expression(generator, atoms, depth=3):
    if depth == 0 or generator.random() < 0.15:
        number = f"{generator.uniform(0.1, 2):.2f}"
        return str(generator.choice(atoms)) if generator.random() < 0.8 else number
    parts = (f"({expression(generator, atoms, depth - 1)})" for _ in range(2))
    return str(generator.choice(FORMS)).format(*parts)


def value(text, names):
    return eval(text, NAMES, names)


class Cells:
    """Times are in ms. `rates` are by variable, and `update` and `reset` are (name, text) pairs."""

    def __init__(self, state, rates, update, threshold, reset, method, refractory_steps):
        self.state, self.rates, self.update, self.method = state, rates, update, method
        self.threshold, self.reset, self.refractory_steps = threshold, reset, refractory_steps
        self.fired_at = np.full(len(state["i"]), -1000)

    def step(self, step, dt):
        state, held = self.state, step - self.fired_at <= self.refractory_steps

        def slopes(fraction=0, along=None):
            point = state | {
                k: state[k] + fraction * dt * slope for k, slope in (along or {}).items()
            }
            point["t"] = (step + fraction) * dt
            found = {name: value(text, point) for name, text in self.rates.items()}
            return found | {"v": np.where(held, 0, found["v"])}

        stages = [slopes()]
        for fraction in {"euler": (), "heun": (1,), "rk4": (0.5, 0.5, 1)}[self.method]:
            stages.append(slopes(fraction, stages[-1]))
        weights = np.array([1, 2, 2, 1] if self.method == "rk4" else [1] * len(stages))
        for name in self.rates:
            total = sum(w * stage[name] for w, stage in zip(weights, stages, strict=True))
            state[name] = state[name] + dt * total / weights.sum()
        state["t"] = (step + 1) * dt
        for name, text in self.update:
            state[name] = value(text, state) + 0 * state["i"]
        fired = value(self.threshold, state) & (step - self.fired_at >= self.refractory_steps)
        for name, text in self.reset:
            state[name] = np.where(fired, value(text, state), state[name])
        self.fired_at[fired] = step
        return fired


class Synapses:
    """Traces decay at every step, and statements run one synapse at a time."""

    def __init__(self, source, target, pre, post, delays, state, taus, on_pre, on_post):
        self.source, self.target, self.pre, self.post = source, target, pre, post
        self.delays, self.state, self.taus = delays, state, taus
        self.statements, self.history = {"pre": on_pre, "post": on_post}, []

    def decay(self, dt, source_fired):
        self.history.append(source_fired)
        for name, tau in self.taus.items():
            self.state[name] *= np.exp(-dt / tau)

    def arriving(self):
        past = self.history[::-1]
        return [
            d < len(past) and past[d][pre] for d, pre in zip(self.delays, self.pre, strict=True)
        ]

    def run(self, side, active):
        for k in np.flatnonzero(active):
            for name, text in self.statements[side]:
                names = {key: values[k] for key, values in self.state.items()}
                names |= {"v_pre": self.source.state["v"][self.pre[k]]}
                names |= {f"{key}_post": self.target.state[key][self.post[k]] for key in "vg"}
                if name == "g_post":
                    self.target.state["g"][self.post[k]] = value(text, names)
                else:
                    self.state[name][k] = value(text, names)
