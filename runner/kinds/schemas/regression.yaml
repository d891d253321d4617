description: A generalised linear or mixed model, from a formula.
data_options: [file, where, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
required: [formula, data]
properties:
  formula:
    description: "The response and its terms, as in R's lme4: `y ~ x * f + (1 + x | subject)`."
    type: string
  family:
    description: The distribution of the response. The default is `normal`.
    enum: [normal, student_t, lognormal, gamma, beta, bernoulli, binomial, poisson, negative_binomial, ordinal, weibull]
  data:
    description: A `file` whose columns the formula names, or a list under each of those names.
    type: object
    properties:
      trials: {description: "For `binomial`, each row's trials: a count, a list or a column.", type: [number, string, array]}
      se: {description: "For `normal`, each row's known standard error: a number, a list or a column.", type: [number, string, array]}
      event:
        description: For `weibull` and `lognormal`, a column or list that is 0, false or no where the time is censored.
        type: [number, string, array]
      count: {description: "The number of cases that each row represents: a count, a list or a column.", type: [number, string, array]}
      success:
        description: The value of a `bernoulli` response, or of `event`, that counts as 1; or a list.
        type: [string, number, boolean, array]
        minItems: 1
        items: {description: One value., type: [string, number, boolean]}
      failure:
        description: The values that count as 0, or `other` for all the rest. Needed when there are several.
        type: [string, number, boolean, array]
        minItems: 1
        items: {description: One value., type: [string, number, boolean]}
    additionalProperties:
      description: A column, as a list with an entry for each row.
      type: [number, string, boolean, array, object]
  levels:
    description: "The order of a factor's levels, with the reference level first: `dose: [low, mid, high]`."
    type: object
    additionalProperties:
      description: Every level of one column, in order.
      type: array
      minItems: 1
      items: {description: One level., type: [string, number, boolean]}
  coding:
    description: The contrasts, for all factors or as a mapping by column. The default is `treatment`.
    if: {type: object}
    then:
      additionalProperties: {description: One factor's coding., enum: [treatment, sum]}
    else: {enum: [treatment, sum]}
  prior:
    description: >-
      Priors by class (`intercept`, `b`, `tau`, `rho`, `sigma`, `nu`, `shape`, `cut`) or for one
      parameter, such as `b[dose]`. The defaults are weakly informative, and scaled by the data.
    type: object
    additionalProperties: {description: "A continuous distribution or `flat`; for `rho`, `lkj(eta)`.", type: [string, number]}
  loo:
    description: Whether to compute `elpd_loo` by leave-one-out cross-validation (PSIS-LOO).
    type: boolean
  method: {$ref: "#/definitions/method"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
