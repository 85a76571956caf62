"""Write the manual's report, on a simulated staff survey: python docs/report/example.py"""

from pathlib import Path

import numpy as np
import pandas as pd

import ordfit as of

ANSWERS = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]
STATEMENTS = {
    "My work is worthwhile": 1.6,
    "I am paid fairly": -1.1,
    "My manager listens to me": 0.7,
    "I have the tools that I need": 0.2,
    "My workload is manageable": -0.6,
    "My colleagues support me": 2.0,
    "I can advance here": -1.5,
}
PEOPLE = 300

rng = np.random.default_rng(1)
staff = pd.DataFrame(
    {
        "site": rng.choice(["Office", "Warehouse"], PEOPLE),
        "contract": rng.choice(["Full time", "Part time"], PEOPLE, p=[0.7, 0.3]),
        "years": rng.integers(0, 21, PEOPLE),
    }
)
outlook = rng.normal(size=PEOPLE) - 0.8 * (staff["site"] == "Warehouse") - 0.05 * staff["years"]
for statement, appeal in STATEMENTS.items():
    codes = np.digitize(outlook + appeal + rng.logistic(size=PEOPLE), [-3.5, -2, -0.8, 1.2])
    staff[statement] = pd.Categorical.from_codes(codes, ANSWERS, ordered=True)

answers = of.stack(staff, list(STATEMENTS))
fit = of.fit("response ~ item + site + contract + years + (1 | person)", answers)
labels = {
    "response": "How far do you agree with each statement?",
    "item": "Statement",
    "site": "Site",
    "contract": "Contract",
    "years": "Years of service",
}
of.report(fit, Path(__file__).with_suffix(".html"), labels=labels)
