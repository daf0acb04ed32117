//! What a preview's visitors are refused, and when their visits end.
