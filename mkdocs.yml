site_name: ordfit
site_description: Regression for ratings, Likert items and other ordinal outcomes
theme:
  name: mkdocs
  highlightjs: false
exclude_docs: |
  *.py
  !report/example.py
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            docstring_options:
              warnings: false  # Arguments may share a line, or arrive through **options.
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Fitting:
      - Reading files: reading.md
      - Formulas and data: formulas.md
      - Choosing a model: models.md
      - Mixed models: mixed.md
      - Response styles and signal detection: response-styles.md
      - Large crossed designs: large.md
      - Questionnaires: questionnaires.md
      - Few groups and clusters: small-samples.md
      - Surveys: surveys.md
      - Awkward data: diagnosis.md
      - Bayesian fits: bayes.md
  - Results:
      - Interpreting: interpreting.md
      - Hypotheses, ranks and trials: conclusions.md
      - Checking: checking.md
      - Validating predictions: validation.md
      - Simulation and power: power.md
      - Plots: plots.md
      - Tables: reporting.md
      - The report: report.md
      - Saving: saving.md
  - Reference:
      - Command line: command-line.md
      - scikit-learn: scikit-learn.md
      - From R, Stata and SPSS: coming-from.md
      - The maths: maths.md
      - Limits: limits.md
      - Speed and accuracy: figures.md
      - API: api.md
      - Contributing: contributing.md
