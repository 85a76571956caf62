"""Reading data, and writing tables, reports, plots and models."""

from features.jobs import Feature, Job, R, on_clm, on_fit


def read(name, suffix, study, python, r):
    """Each peer is its package and its function, which parse the file and check nothing."""
    ours = Job("of.read(path)", "(out['x1'] ** 2).sum()")
    package = python.partition(".")[0]
    peers = {
        package: ours._replace(call=python, before=f"import {package}"),
        r.partition("::")[0]: R(f"{r}(path)", "sum(out$x1^2)"),
    }
    return Feature(f"read, {name}", study, ours, peers, suffix=suffix)


PLOT = "of.avg_comparisons(fit).plot().figure.savefig(f'{folder}/plot.png'), pyplot.close('all')"

FEATURES = [
    read("CSV", "csv", "survey", "pandas.read_csv(path)", "data.table::fread"),
    read(
        "Excel", "xlsx", "poll", "pandas.read_excel(path, engine='calamine')", "readxl::read_excel"
    ),
    read("SPSS", "sav", "survey", "pyreadstat.read_sav(path)[0]", "haven::read_sav"),
    read("Stata", "dta", "survey", "pandas.read_stata(path)", "haven::read_dta"),
    read("Parquet", "parquet", "survey", "pandas.read_parquet(path)", "nanoparquet::read_parquet"),
    Feature("describe", "survey", Job("of.describe(data)")),
    Feature(
        "stack",
        "items",
        Job(
            "of.stack(wide, list(wide))",
            before="wide = data.pivot(index='person', columns='item', values='y')",
        ),
    ),
    Feature(
        "table, LaTeX",
        "survey",
        on_fit("of.table(fit, fit).to_latex()"),
        {"texreg": on_clm("texreg::texreg(list(m, m))")},
    ),
    Feature(
        "plot, mixed",
        "panel",
        Job(PLOT, before="from matplotlib import pyplot; fit = of.fit(formula, data)"),
    ),
    *(
        Feature(f"{name}, mixed", "diary", on_fit(call))
        for name, call in {
            "summary": "str(fit.summary())",
            "table, APA in Word": "of.table(fit, style='apa').save(f'{folder}/table.docx')",
            "sentence": "of.sentence(fit, 'x1')",
            "report, HTML": "of.report(fit, f'{folder}/report.html')",
            "report, Word": "of.report(fit, f'{folder}/report.docx')",
            "save and load": "fit.save(f'{folder}/model.json'), of.load(f'{folder}/model.json')",
        }.items()
    ),
]
