"""A Rasch model in PyMC with nutpie."""

from pathlib import Path

import numpy as np
import pymc as pm

y, _, subject, item = np.loadtxt("rows.csv", delimiter=",", skiprows=1).T.astype(int)
with pm.Model():
    ability = pm.Normal("ability", 0, pm.HalfNormal("spread", 2), shape=int(subject.max()) + 1)
    difficulty = pm.Normal("difficulty", 0, 1, shape=int(item.max()) + 1)
    pm.Bernoulli("y", logit_p=ability[subject] - difficulty[item], observed=y)
    trace = pm.sample(nuts_sampler="nutpie", chains=4, random_seed=0, progressbar=False)
Path("headline.txt").write_text(str(float(trace.posterior["spread"].mean())))
