"""The Mashhad paper: next-day PM2.5 from one neural network per station."""
