"""What V(x, T) - V_s T tends to as the horizon grows."""
