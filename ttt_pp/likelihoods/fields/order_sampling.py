def partial_order_log_probability(p, r):
    raise NotImplementedError
