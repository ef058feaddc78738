"""Turn text into typed values, and find which records fail their source's Pandera schema."""
