"""scikit-learn's tests that torchsvm fails: the reason, the tests, and what their error says."""

KNOWN_FAILURES = [
    (
        "private attributes",
        "test_gamma_scale test_svc_raises_error_internal_representation test_logreg_predict_proba_multinomial",
        "has no attribute '_",
    ),
    ("private attributes: it writes to _dual_coef_", "test_tweak_params", "Arrays are not equal"),
    (
        "bit-exact equality: it asks more of two fits, or two weights, than tol=1e-3 gives unless every step is alike",
        "test_precomputed test_svc_clone_with_callable_kernel test_custom_kernel_not_array_input "
        "test_negative_weight_equal_coeffs",
        r"not almost equal to 6 decimals|assert 0.729166|Obtained: 0.16[67]",
    ),
    (
        "bit-exact equality: before 1.9, it also compares two fits' probabilities",
        "test_svc_clone_with_callable_kernel",
        "not almost equal to 4 decimals",
    ),
    ("bit-exact equality: its ties come from the sign of a zero intercept", "test_svc_ovr_tie_breaking", "assert not"),
    (
        "deprecation warnings: probability, penalty, C and n_jobs stay supported",
        "test_probability_raises_futurewarning test_svc_nusvc_probA_probB_deprecated "
        "test_logisticregression_warns_with_n_jobs test_lr_penalty_l1ratio_incompatible test_C_deprecated",
        "DID NOT WARN",
    ),
    (
        "a fault of theirs: it expects an error for valid input (sparse rows for a dense model, 64-bit indices, 1e100)",
        "test_bad_input test_large_sparse_matrix test_liblinear_with_large_values",
        "DID NOT RAISE",
    ),
    (
        "a fault of theirs: its kernel function returns a wrong matrix for some pairs of sets",
        "test_svr_errors test_custom_kernel_not_array_input",
        r"returned shape \(1, 1\)|assert 0.8 == 1.0",
    ),
    (
        "a fault of theirs: before 1.9, it expects an accidental error from NuSVC when no weight is positive",
        "test_negative_sample_weights_mask_all_samples",
        "negative dimensions are not allowed",
    ),
    (
        "a fault of theirs: it rests on a solver that stops short of the optimum",
        "test_liblinear_dual_random_state test_elastic_net_vs_l1_l2",
        r"DID NOT RAISE|assert 0.8\d* >= 0.8",
    ),
    (
        "no callbacks: `fit` takes no metadata for them, so an unknown argument is a TypeError",
        "test_logistic_regression_passing_params_without_enabling_metadata_routing",
        "unexpected keyword argument",
    ),
    (
        "private to their solvers: the name in a ConvergenceWarning, or the number of iterations before it",
        "test_max_iter test_newton_cholesky_fallback_to_lbfgs test_linear_svm_convergence_warnings",
        "Regex pattern did not match|DID NOT WARN",
    ),
]
