"""Estimating a model's parameters from people's answers. It knows a model only through `models.bound`.

A fit finds the *coefficients* x that maximise the log posterior

    Σ_terms weight · log p(term | parameters(x)) - Σ_coefficients ((x - centre) / spread)² / 2

A *term* is one distinct answer to one item, and its *weight* is how many people gave it. So a bootstrap resample,
a training fold and a simulated replicate are each just another *set of weights*, and all are fitted at once.

From the answers to the estimate:

    dataset        the answers as arrays, in an order that depends on no name and no row order
    design_matrix  from coefficients to each group's parameters; defines *subgroup*, *knot* and *block*
    cells          observed and predicted means, as tables show them
    objective      the log likelihood, or least squares, and its derivatives; defines *problem*
    differences    forward differences
    optimisers     damped Newton ascent and compass search, for many problems at once
    search         multistart search, with the prior added

From there to what users call:

    intervals      the bootstrap and the profile likelihood
    estimates      the tables of parameters and of differences between groups
    fit, fitted    `fit`, and the `Fit` that it returns, with its file
    sources        `load_model`: a model from a name, a file or a fit
    folds          splits for cross-validation
    equivalence    finding models that cannot differ on a study
    compare        `compare`, by k-fold cross-validation
    posterior      `posterior`, by ensemble MCMC
"""
