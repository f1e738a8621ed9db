"""EP forward in time, and the forecasts that it gives."""
