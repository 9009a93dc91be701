"""The limit of V(x, T) - V_s T as the horizon T grows, where V_s is the optimal average payoff per step."""
