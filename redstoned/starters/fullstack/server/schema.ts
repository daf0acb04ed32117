// The tables, as the migrations leave them. Change this file with each migration.

export interface Schema {
  notes: {
    id: string;
    text: string;
    author: string;
    created_at: string;
  };
}
