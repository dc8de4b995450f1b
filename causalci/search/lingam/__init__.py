"""DirectLiNGAM, for linear and for nonlinear additive-noise models."""
