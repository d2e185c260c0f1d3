"""Link prediction: what describes a pair, the network that scores it, and recommending."""
