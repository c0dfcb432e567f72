"""Inference in the hierarchical model of Lucas, Bridgers, Griffiths & Gopnik (2014): arrays in, arrays out.

An *assignment* z labels each object as a blicket or not. The machine's *form* has two uncertain parameters
θ = (θ1, θ2), such as the logistic form's gain and bias. The posterior is

    p(z, θ | events) ∝ [ p(θ1) p(θ2) p(z) Π_events p(outcome | z, θ)^weight ]^exponent

where the *exponent* is the inverse temperature, 1 for the ideal learner. With the rate of blickets
integrated out, p(z) depends only on the *total*, the number of blickets in z. A *batch* is many priors that
are handled at once, a row each. The *evidence* is the marginal likelihood: the right side summed over z and θ.
In code, θ1 and θ2 are `first` and `second`, and `z_prior` is p(z) for one assignment with each total.

`forms` and `priors` define the factors, `arrays` has helpers, and there are two ways to the result.

Exactly, by a sum over z and quadrature over θ:

    integrand     what was seen, and the propositions whose probabilities are wanted
    enumeration   the assignments, in classes of equal likelihood
    quadrature    nodes and weights along one parameter
    grids         first guesses at a grid
    likelihood    the sum over assignments at every node of a grid
    exact         the integral over the grid, refined until its error is small
    joint         the posterior over whole assignments, for many episodes at once; information gain
    weights       any prior's weights on a fixed axis, and their derivatives
    surrogate     `exact` on one table, with derivatives, for a search over priors

By Markov chain Monte Carlo:

    hypotheses    the target density and the samplers' state, as plain arrays
    kernels       the Metropolis and Gibbs updates, compiled by Numba
    samplers      chains with their convergence diagnostic, and short random walks

Apart from all that, `noisy_or` (with `noisy_or_grid`) weighs the causal structures behind a contingency table.
"""
