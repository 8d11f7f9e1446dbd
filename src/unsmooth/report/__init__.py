"""Tables, figures and one offline HTML page, drawn from the records alone."""
