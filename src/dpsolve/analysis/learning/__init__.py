"""Tabular reinforcement learning, measured against the exact answer (Sutton and Barto, "Reinforcement Learning").

plan         the methods, and how long they run
layout       where each state and each pair has its entry in a table, stage by stage
schedules    the step size and the exploration rate, as formulas that a kernel can evaluate
agent        the update rules and the choice of actions
environment  sampled steps of a problem
episodes     the loops that feed sampled or recorded steps to an agent
estimation   the model that the steps suggest, and its optimal values
losses       the exact loss of the learned policies
study        many runs of each setting, summarised in the records of `result`
"""
